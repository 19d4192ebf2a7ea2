name: results that iterations already hold survive a migration that renames the output item
rules: [G3]
models: [labels.bpmn]
steps:
  - start: { variables: { weights: [1, 2] } }
  - migrate: { to: labels-renamed.bpmn }
  - complete: { element: stick }
  - complete: { element: stick }
  - expect: { variables: { fees: [2, 4] } }
