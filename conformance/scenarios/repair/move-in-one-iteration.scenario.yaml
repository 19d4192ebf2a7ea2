name: a move stays in its iteration
rules: [G5]
models: [press.bpmn]
steps:
  - start: { variables: { pages: [1, 2] } }
  - move: { from: typeset, to: print }
  - expect: { waiting: { typeset: 1, print: 1 }, sees: [{ element: print, ordinal: 0, variables: { page: 1 } }] }
  - move: { to: print, ordinal: 1 }
  - move: { from: typeset, ordinal: 1 }
  - complete: { element: print, ordinal: 1, variables: { proof: second } }
  - complete: { element: print, variables: { proof: first } }
  - expect: { state: completed, variables: { proofs: [first, second] } }
