name: each total gets the discount of its rule
models: [discounts.bpmn, discount.dmn]
steps:
  - start: { variables: { totals: [99.99, 100, 500], tier: basic } }
  - expect: { state: completed, variables: { percents: [0, 2.5, 10] } }
