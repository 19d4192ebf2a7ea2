name: a suspended instance takes no answer, and what came due rings once on activation
rules: [G6]
models: [claim.bpmn]
steps:
  - start: {}
  - suspend: {}
  - complete: { element: assess }
    refused: true
  - fire: { element: remind }
    refused: true
  - advance: PT5H
  - expect: { completed: { remind: 0 } }
  - activate: {}
  - expect: { completed: { remind: 1, escalate: 0 } }
  - complete: { element: assess }
  - expect: { waiting: { pay: 1 } }
