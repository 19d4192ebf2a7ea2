name: listeners run in Camunda's order, and a gateway ends after it has chosen
models: [listener-order.bpmn]
steps:
  - start: { variables: { log: ">" } }
  - expect: { variables: { log: "> process started start create assignment" } }
  - complete: { element: review, variables: { ok: true } }
  - expect:
      state: completed
      variables:
        atOutput: "> process started start create assignment complete end"
        log: "> process started start create assignment complete end take done"
