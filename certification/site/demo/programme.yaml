rubrics:
  - name: help-desk
    scale: [0, 10]
    dimensions:
      - name: answer
        weight: 80
        description: It gives the facts in the reference, and little else.
      - name: lookup
        weight: 20
        description: It searched the handbook before it answered.
        check: expected_calls

suites:
  - name: bike-hire-help-desk
    rubric: help-desk
    cases: cases.jsonl
    description: Customers' questions to a made-up bicycle hire scheme, answered from its handbook.
  - name: bike-hire-practice
    rubric: help-desk
    cases: cases.jsonl
    certifying: false
    description: The same questions, for a private run. A real programme would use other cases.

judges:
  - {name: word-recall, model: builtin/word_recall}
  - {name: phrase-recall, model: builtin/phrase_recall}
  - {name: character-recall, model: builtin/character_recall}
  - {name: word-f1, model: builtin/word_f1}
  - {name: phrase-f1, model: builtin/phrase_f1}

panels:
  # Recall asks only whether the facts are there. F1 also marks down what was not asked for.
  - {name: lenient, judges: [word-recall, phrase-recall, character-recall]}
  - {name: strict, judges: [word-recall, word-f1, phrase-f1]}
