name: a process waits for its own listeners' jobs, unless it is cancelled
models: [listeners-of-processes.bpmn]
tasks: { a.S: {set: {log: "log + ' S'"}}, a.E: wait }
steps:
  - message: {name: m, variables: {log: ">"}}
  - expect: { state: active, waiting: {main: 1}, variables: {log: "> S fs fe js ss es ee se"} }
  - complete: {element: main, variables: {z: 1}}
  - expect: { state: completed, variables: {z: 1} }
  - message: {name: m, variables: {log: ">"}}
  - cancel: {}
  - expect: { state: cancelled }
