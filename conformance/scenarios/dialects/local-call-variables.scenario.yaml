name: a call bound to a tag passes and takes only what is local
models: [local-call-variables.bpmn]
steps:
  - start: { variables: { wanted: green, secret: 1 } }
  - expect: { incidents: [{ element: call, mentions: "with the tag `green`" }] }
  - set: { wanted: blue }
  - retry: { element: call }
  - expect: { state: completed, variables: { outer: 3 }, absent: [inner] }
