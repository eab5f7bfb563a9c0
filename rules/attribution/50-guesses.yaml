# Errors of no known kind. Their verdicts are marked as guesses, and train nothing.
sees: suspect
basis: guess

rules:
  - name: unexplained_timeout
    description: Time ran out, and nothing points to a dependency.
    when: >
      errored AND match(error_text, timeout)
      AND (match(error_types, timeout) OR guessed_fault_type != 'timeout' AND guess_confidence < 0.6)
    layer: tool
    fault_type: timeout
    evidence: "The tool ran out of time, and nothing points to a dependency: {error_message}"
    examples:
      - {error_type: asyncio.TimeoutError}
      - {error_type: asyncio.TimeoutError, error: timed out}

  - name: parameter_blamed
    description: The error names one of the call's parameters, and the text model is unsure.
    when: >
      errored AND upstream_state != 'failed' AND error_sign NOT IN ('traceback', 'exit_code') AND error_names_parameter
      AND guess_confidence < 0.5
    layer: llm
    fault_type: parameter_error
    evidence: "The tool objects to one of the model's arguments: {error_message}"
    examples:
      - {arguments: {depth: 9}, result: "Error: 'depth' goes further than the tree", facts: {guess_confidence: 0}}
      - {arguments: {max_depth: 9}, result: "Error: max_depth goes further than the tree", facts: {guess_confidence: 0}}
    counterexamples:
      - {arguments: {id: 9}, result: "Error: 'depth' goes further than the tree"}

  - name: text_model
    description: No rule knows the error, and the text model leans to one cause.
    when: >
      errored AND guessed_layer != '' AND guess_words != '' AND guess_confidence >= 0.3
      AND NOT (arguments_empty AND guessed_layer = 'llm' AND match(error_text, not_found) AND guess_confidence < 0.9)
    evidence: "A guess from the words “{guess_words}”: {error_message}"
    examples:
      - {tool: book_table, arguments: {guests: 14}, result: "Error: we do not seat parties after ten on weekdays"}
      - {arguments: {unit: furlong}, result: "Error: choose metres or feet for the unit"}
    counterexamples:
      - {error: Something went wrong}
      - {result: "Error: ????"}
