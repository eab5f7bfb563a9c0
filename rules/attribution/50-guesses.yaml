# Errors of no known kind. Their verdicts are marked as guesses, and train nothing.
sees: suspect
basis: guess

rules:
  - name: text_model
    description: No rule knows the error, and the text model leans to one cause.
    when: >
      errored AND guessed_layer != '' AND guess_confidence >= 0.3
      AND NOT (arguments_empty AND guessed_layer = 'llm' AND match(error_text, not_found) AND guess_confidence < 0.9)
    evidence: "A guess from the words “{guess_words}”: {error_message}"
    examples:
      - {tool: book_table, arguments: {guests: 14}, result: "Error: we do not seat parties after ten on weekdays"}
      - {arguments: {unit: furlong}, result: "Error: choose metres or feet for the unit"}
    counterexamples:
      - {error: Something went wrong}

  - name: unexplained_timeout
    description: Time ran out, and nothing points to a dependency.
    when: errored AND match(error_text, timeout)
    layer: tool
    fault_type: timeout
    evidence: "The tool ran out of time, and nothing points to a dependency: {error_message}"
    examples:
      - {error: timed out after a while, facts: {guessed_layer: ''}}

  - name: parameter_blamed
    description: The error names one of the call's parameters.
    when: >
      errored AND upstream_state != 'failed' AND error_sign NOT IN ('traceback', 'exit_code') AND error_names_parameter
    layer: llm
    fault_type: parameter_error
    evidence: "The tool objects to one of the model's arguments: {error_message}"
    examples:
      - {arguments: {depth: 9}, result: "Error: 'depth' goes further than the tree", facts: {guessed_layer: ''}}
      - {arguments: {max_depth: 9}, result: "Error: max_depth goes further than the tree", facts: {guessed_layer: ''}}
    counterexamples:
      - {arguments: {id: 9}, result: "Error: 'depth' goes further than the tree"}

  - name: tool_crashed
    description: The tool ended in an exception or an exit code of its own, and no dependency failed.
    when: >
      errored AND upstream_state != 'failed' AND NOT match(error_text, no_details)
      AND (error_message != '' OR upstream_state = 'answered')
      AND (error_sign IN ('traceback', 'exit_code')
           OR (has_arguments OR upstream_state = 'answered') AND match(error_type, exceptions) AND NOT match(error_types, others))
    layer: tool
    fault_type: business_logic
    evidence: "The tool failed in its own code: {error_message}"
    patterns:
      exceptions: '(?-i:[a-z]Error|Exception)$'
      # These types are a wrapper's or a client's.
      others: 'tool|http|api|rpc|mcp|request|response|client|server|service|remote|upstream|sql|operational|retry|model|agent'
    examples:
      - {result: {exit_code: 3, stderr: conversion stopped}, facts: {guessed_layer: ''}}
      - {arguments: {id: 7}, error_type: RuntimeError, error: boom, facts: {guessed_layer: ''}}
    counterexamples:
      - {arguments: {id: 7}, error_type: ShopApiError, error: boom}
      - {error_type: ValueError}
