name: a bean call is a job wherever it stands, and its value goes into the expression
models: [bean-calls.bpmn]
tasks:
  prices.of: { set: { result: "arguments[1] * 40" } }
  limits.of: { set: { result: "arguments[0] == 'ida' ? 90 : 0" } }
steps:
  - start: { variables: { item: lamp, buyer: { name: ida } } }
  - expect: { waiting: { pause: 1 }, variables: { price: 80 }, absent: [result, arguments] }
  - complete: { element: pause, variables: { result: PT5M } }
  - advance: PT5M
  - expect: { sees: [{ element: check, variables: { arguments: [lamp] } }] }
  - fail: { element: check, message: no connection }
  - expect: { incidents: [{ element: check, mentions: no connection }] }
  - retry: { element: check }
  - complete: { element: check, variables: { result: 10 } }
  - expect: { offered: [{ element: accept, assignee: ida }], absent: [result] }
