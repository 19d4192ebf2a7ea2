name: Camunda 8's listeners are jobs, and one at the end reads the outputs
models: [camunda-8-listeners.bpmn]
tasks:
  weigh: { set: { grams: "40" } }
  ship: { set: { code: "grams + 2" } }
  notify: { set: { told: tracking } }
steps:
  - start: { variables: { tries: 2 } }
  - expect: { state: completed, completed: { ship: 1 }, variables: { told: 42 } }
