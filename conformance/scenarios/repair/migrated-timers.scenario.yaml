name: a migration keeps the holder and the timer that stays, arms the new one and drops the old
rules: [G2]
models: [claim.bpmn]
steps:
  - start: {}
  - claim: { element: assess, as: ann }
  - advance: PT3H
  - migrate: { to: claim-reworked.bpmn }
    refused: true
  - migrate: { to: claim-reworked.bpmn, map: { assess: review } }
  - advance: PT1H
  - expect: { waiting: { review: 1 }, completed: { remind: 1, report: 0 } }
  - advance: PT1H
  - expect: { completed: { report: 1 } }
  - advance: P1D
  - expect: { completed: { remind: 1, escalate: 0 } }
  - complete: { element: review, as: bob }
    refused: true
  - complete: { element: review, as: ann }
  - expect: { waiting: { pay: 1 } }
