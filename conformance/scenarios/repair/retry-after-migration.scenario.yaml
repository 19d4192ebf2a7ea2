name: a retry after a migration maps its inputs as the new model says
rules: [G4]
models: [quote.bpmn]
steps:
  - start: { variables: { order: { net: 10, gross: 12 } } }
  - fail: { element: tax }
  - migrate: { to: quote-mended.bpmn }
  - retry: { element: tax }
  - expect: { sees: [{ element: tax, variables: { base: 12 } }] }
