name: a condition is tested only at the changes that it names
models: [watched-variable.bpmn]
steps:
  - start: { variables: { limit: 10 } }
  - set: { level: 11 }
  - set: { limit: 5 }
  - expect: { completed: { high: 0 } }
  - set: { level: 12 }
  - set: { level: 13 }
  - expect: { completed: { high: 2 } }
