name: a completion condition asks its bean anew at each completion
models: [bean-completion-condition.bpmn]
tasks:
  quorum.isReached: { set: { result: "arguments[1] >= 2 and voter == 'cy'" } }
steps:
  - start: { variables: { voters: [ann, bob, cy] } }
  - complete: { element: vote, ordinal: 0 }
  - expect: { waiting: { vote: 2 } }
  - complete: { element: vote, ordinal: 2 }
  - expect: { state: completed, iterations: { vote: { completed: 2, terminated: 1 } } }
