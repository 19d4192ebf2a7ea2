name: a timer that is fired early rings once, and leaves the others set
rules: [G7]
models: [claim.bpmn]
steps:
  - start: {}
  - fire: { element: escalate }
  - expect: { completed: { remind: 0, escalate: 1 } }
  - fire: { element: escalate }
    refused: true
  - advance: P1D
  - expect: { completed: { remind: 1, escalate: 1 } }
