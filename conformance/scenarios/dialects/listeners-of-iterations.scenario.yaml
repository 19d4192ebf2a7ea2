name: each iteration runs its listeners, which read that iteration's results
models: [listeners-of-iterations.bpmn]
tasks: { t: { set: { y: "x * 2" } } }
steps:
  - start: { variables: { xs: [1,2,3,4,5,6,7], sum: 0 } }
  - expect: { state: completed, variables: { sum: 56 } }
