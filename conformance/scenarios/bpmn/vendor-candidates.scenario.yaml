name: a task of another engine is open to those whom it names, and to nobody else
rules: [H1, H2]
models: [vendor-candidates.bpmn]
steps:
  - start: { variables: { lead: ann, units: ["North, South"], until: "" } }
  - expect:
      incidents: []
      offered:
        - { element: sample, assignee: ann, groups: ["North, South"] }
        - { element: report, users: [cy], groups: ["cn=audit,ou=groups"] }
  - { claim: { element: file, as: ann }, refused: true }
  - { claim: { element: report, as: bob, groups: [ou=groups] }, refused: true }
  - unclaim: { element: sample, as: ann }
  - { claim: { element: sample, as: bob, groups: [South] }, refused: true }
  - complete: { element: sample, as: bob, groups: ["North, South"] }
  - start: { variables: { lead: null, units: [], until: null } }
  - expect: { incidents: [], waiting: { sample: 1, file: 1, report: 1 } }
  - { claim: { element: sample, as: ann }, refused: true }
  - complete: { element: sample }
