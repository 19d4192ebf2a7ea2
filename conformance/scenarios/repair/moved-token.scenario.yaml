name: a token that is moved back gets its boundary events anew, and without any the instance is cancelled
rules: [G5]
models: [claim.bpmn]
steps:
  - start: {}
  - move: { from: assess, to: pay, variables: { reason: urgent } }
  - advance: P1D
  - expect: { waiting: { pay: 1 }, completed: { assess: 0, remind: 0 }, variables: { reason: urgent } }
  - move: { from: assess, to: pay }
    refused: true
  - move: { to: assess }
  - advance: PT4H
  - expect: { waiting: { assess: 1, pay: 1 }, completed: { remind: 1 } }
  - move: { from: assess }
  - move: { from: pay }
  - expect: { state: cancelled }
