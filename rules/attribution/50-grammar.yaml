# Errors of no known kind. What is left is how the sentence is built: whom it is about, and whom it tells to act.
sees: suspect
basis: guess

patterns:
  # Saying what was being done, even with the model's value in it, gives no cause.
  no_cause: '^((\w+ ){0,2}(error|exception|failure)\b[^:.\n]*|(failed|unable) to [^:.\n]*|(could ?n.?t|can.?n?.?t) [^:.\n]*|[^:.\n]* failed|[:.! ])*(<value>|<url>|[\s''"`.])*$'

rules:
  - name: answer_incomplete
    description: The error says that an answer came, without what it should hold.
    when: errored AND match(error_text, words)
    layer: external
    fault_type: schema_mismatch
    evidence: "A dependency's answer was not as expected: {error_message}"
    patterns:
      words:
        - '(returned|sent|gave) (no|an? (empty|unexpected)|empty|unexpected) \w|did ?n.t (return|include|send) (an?|the) |\bno (\w+ ){1,3}(was )?(returned|received)|(empty|unexpected) (\w+ )?(response|reply|result|output)\b'
        - '(response|reply) (\w+ ){0,2}(could ?n.t be|must|should|was empty|is empty|has no)|(structure|layout|format) (has |may have )?changed'
    examples:
      - {arguments: {text: Hi}, result: "Error: the speech service returned no audio"}

  - name: dependency_blamed
    description: A service is the subject of the failure.
    when: errored AND match(error_text, words) AND NOT error_quotes_argument
    layer: external
    fault_type: unavailable
    evidence: "The error blames a dependency: {error_message}"
    patterns:
      words:
        - '\b(api|server|service|provider|upstream|backend|endpoint|gateway|cluster|website|site) (\w+ ){0,2}(failed|failure|rejected|refused|crashed|closed|stopped|is (not|having|experiencing)|seems|appears|m(ay|ight) be)\b'
        - '\b(obtain|refresh|get|acquire) (an? |the )?(\w+ )?(token|credentials)|re-?authenticate|sign.?in fail|\b(temporar\w+|transient|outage)\b|reachable|not connected'
    examples:
      - {arguments: {id: 7}, result: "Error: the billing backend seems to be having trouble"}

  - name: other_value_advised
    description: The error tells the caller to send something else.
    when: errored AND NOT arguments_empty AND match(error_text, words)
    layer: llm
    fault_type: parameter_error
    evidence: "The tool asks for other arguments: {error_message}"
    patterns:
      words:
        - '(^|[.:;,!] |please |you (need to|should|can) )(provide|specify|supply|enter|pass|give|omit|include|choose|pick|reduce|shorten|split|rephrase|simplify|correct|fix) \w|(^|[.:;,!] |please )(provide|specify|pass|use) \W'
        - '\b(use|try|choose) (with )?a ((shorter|smaller|valid|more specific)|different (query|name|value|path|url|id|date))|\buse [^.]{1,50} instead|\busage: '
        - '(check|verify|ensure|make sure|confirm) (that |if )?(the |your )?(\w+ ){0,2}(id|ids|name|path|url|spelling|syntax|format|input|query|selector|index|indices|symbol|ticker|address|value|parameters?|arguments?)\b'
        - '请(检查|确认|核对|核实)\S{0,6}(输入|名称|参数|路径|格式|拼写|编号|是否正确)|请(使用|指定|选择|更换)'
    examples:
      - {arguments: {text: Hi}, result: "Error: that would not fit on a label. Shorten the text."}

  - name: expectation_not_met
    description: The error sets what the tool takes against what it was given.
    when: errored AND NOT arguments_empty AND match(error_text, words)
    layer: llm
    fault_type: parameter_error
    evidence: "The arguments are not what the tool takes: {error_message}"
    patterns:
      words:
        - '[,;(] ?(but )?(got|received|given|found)\b|\bexpect(s|ed) \w|\b(only (accepts|takes|supports|applies|allows|contain)|(accepts|takes|supports|applies|allows) (only|a max|at most|up to)|only (valid|applicable) (for|with|when)|not applicable)|(^|: )only [^.]{1,80} (are|is) (allowed|accepted)'
        - '\b[a-z]+_[a-z_]+\W? (requires|needs|cannot|has to)|(requires?|needs) (both |either )?(\d|\W?[a-z]+_[a-z]|\w+=|(an? )?(positive|finite|non|single|unique)|[''"`])|max(imum)? (of )?\d|(more|fewer) than \d|past the end'
        - '\b(negative|empty|zero|non-\w+) (number|value|amount|list|array|string|data|input)s?\b|(cannot|can.t) be (none|nil)|(^|: )no \w+ (\w+ )?to (update|add|set|change|insert)|\bno valid \w'
        - 'not unique|matche[sd] \d+ |\d+ (matches|occurrences)|(^|: )not an? \w|\bnot (present|registered)\b'
    examples:
      - {arguments: {n: -2}, result: "Error: a negative number has no square root"}

  - name: internals_exposed
    description: The error speaks of the tool's own functions, objects or system calls, which no caller is meant to see.
    when: errored AND upstream_state != 'failed' AND match(error_text, words) AND NOT error_quotes_argument
    layer: tool
    fault_type: business_logic
    evidence: "The tool failed in its own code: {error_message}"
    patterns:
      words: '\w\(\) |\b__\w+__\b| at 0x[0-9a-f]|<class ''|\[(Errno|WinError) \d|''\w+'' object|\b(main|current|same|another) (thread|process)|application context|transaction (is|has been) (aborted|rolled back)'
    examples:
      - {arguments: {id: 7}, result: "Error: <Cart at 0x7f3a> went stale"}

  - name: state_forbids
    description: The error describes a state, or a condition of the action, and asks for no other value.
    when: errored AND match(error_text, words) AND NOT match(error_text, no_cause)
    layer: tool
    fault_type: business_logic
    evidence: "The tool would not act as things stand: {error_message}"
    patterns:
      words:
        - '\b(is|are|was|were|has|have) ?(not|n.t|no longer) (currently |yet |been )*(\w+(ed|ing|able)|open|set|on|ready|active)\b|\bno (\w+ ){1,3}(is |are )?(currently |been )?(\w+(ed|ing) in|loaded|running|open|active|selected|set|available|defined)\b|\bno (available|current|active) '
        - '(^|[:.] )only [^.]{1,60} (can|may) |\bonly (available|supported|works|allowed)|\brequires? (\w+ ){0,3}(permissions?|authori\w+|confirmation|consent|admin\w*|membership|session|browser|version|initiali[sz]ed|running)\b|modified since|\b(you|user) must|belongs to|\b(blocked|disabled|locked|denied|rejected|forbidden|restricted)\b|\bexists\b|\b(still|currently) \w+ing|\b(while|until|unless) (it|the|a|an|you)\b'
    examples:
      - {arguments: {id: 7}, result: "Error: the lid is not closed"}

  - name: value_blamed
    description: The error says something against one of the model's values.
    when: >
      errored AND upstream_state != 'failed' AND error_quotes_argument AND match(error_text, words)
      AND NOT match(error_text, no_cause)
    layer: llm
    fault_type: parameter_error
    evidence: "The tool objects to one of the model's values: {error_message}"
    patterns:
      words: '\b(no|not|cannot|never|neither)\b|n.t\b|[不未无没]'
    examples:
      - {arguments: {url: example.com/a}, result: "Error: there's no scheme at the start of example.com/a"}
    counterexamples:
      - {arguments: {url: example.com/a}, result: "Error: could not fetch example.com/a"}
