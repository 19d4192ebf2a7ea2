name: in a Camunda 8 file a stored time is text, but a time between two mappings of one element
rules: [N7]
models: [camunda-8-times.bpmn]
steps:
  - start: {}
  - expect:
      state: completed
      variables: { note: "sown 2030-04-01, up 2030-04-08", rounds: [2030-05-01/PT2H] }
