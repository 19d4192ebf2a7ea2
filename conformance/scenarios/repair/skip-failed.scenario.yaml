name: every failed iteration is skipped at once, and none is a refusal
rules: [G8]
models: [postage.bpmn]
steps:
  - start: { variables: { parcels: [{ weight: a }, { weight: 2 }, { weight: b }, { weight: c }] } }
  - skip: { element: price, all: true }
  - expect: { state: completed, variables: { fees: [null, 6, null, null] } }
  - skip: { element: price, all: true }
    refused: true
