name: a skip expression counts only where a variable has switched it on
models: [skip-expression.bpmn]
steps:
  - start: { variables: { small: true } }
  - expect: { waiting: { review: 1 } }
  - start: { variables: { small: true, _FLOWABLE_SKIP_EXPRESSION_ENABLED: true } }
  - expect: { state: completed }
