name: a task is not offered before its create listener's job, nor closed before its complete listener's
models: [listener-jobs.bpmn]
tasks: { prepare: wait, verify: { fail: no signature, when: not signed } }
steps:
  - start: {}
  - claim: { element: sign, as: ann }
    refused: true
  - complete: { element: sign, variables: { prepared: true } }
  - expect: { offered: [{ element: sign, assignee: ann }], variables: { prepared: true } }
  - complete: { element: sign, variables: { signed: false } }
  - expect: { waiting: { sign: 1 }, absent: [signed], incidents: [{ element: sign, mentions: no signature }] }
  - complete: { element: sign, variables: { signed: true } }
  - expect: { state: completed, variables: { signed: true } }
