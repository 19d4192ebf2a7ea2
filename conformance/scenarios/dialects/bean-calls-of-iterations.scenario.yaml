name: beans give a collection, a called process, and a call's inputs and outputs
models: [bean-calls-of-iterations.bpmn]
tasks: { router.pick: {set: {result: "'kid'"}}, lists.all: {set: {result: "[1,2,3]"}}, ids.next: {set: {result: x}}, m.map: {set: {result: "arguments[0] + 10"}} }
steps:
  - start: {}
  - expect: { waiting: {k: 3} }
  - complete: {element: k}
  - complete: {element: k}
  - complete: {element: k}
  - expect: { state: completed, variables: { o: 13 } }
