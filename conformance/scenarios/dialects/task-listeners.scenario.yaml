name: task listeners set who may do a task, and one that fails leaves it open
models: [task-listeners.bpmn]
tasks:
  com.example.Assign: { set: { task: "{assignee: approver}" } }
steps:
  - start: { variables: { region: north } }
  - expect: { offered: [{ element: approve, groups: [north-leads] }] }
  - claim: { element: approve, as: ida, groups: [north-leads] }
  - complete: { element: approve, variables: { amount: 500 } }
    refused: true
  - expect: { waiting: { approve: 1 }, absent: [amount], variables: { approver: ida } }
  - complete: { element: approve, variables: { amount: 50 } }
  - expect: { variables: { amount: 100 }, offered: [{ element: again, assignee: ida }] }
