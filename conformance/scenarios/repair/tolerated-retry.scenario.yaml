name: a tolerated failure is run again while its activity runs
rules: [G8]
models: [mailing.bpmn]
steps:
  - start: { variables: { readers: [ann, bob, cy] } }
  - fail: { element: mail, ordinal: 1 }
  - expect: { waiting: { mail: 2 }, iterations: { mail: { terminated: 1 } } }
  - retry: { element: mail, ordinal: 1 }
  - expect: { waiting: { mail: 3 }, iterations: { mail: { terminated: 0 } } }
  - complete: { element: mail, variables: { stamp: 1 } }
  - complete: { element: mail, variables: { stamp: 2 } }
  - complete: { element: mail, variables: { stamp: 3 } }
  - expect: { state: completed, variables: { stamps: [1, 2, 3] } }
