name: a retry does not see an input that the new model no longer maps
rules: [G2]
models: [payment.bpmn]
steps:
  - start: { variables: { amount: 5 } }
  - fail: { element: pay, message: too much }
  - migrate: { to: payment-mended.bpmn }
  - retry: { element: pay }
  - expect: { sees: [{ element: pay, variables: { amount: 5 } }] }
