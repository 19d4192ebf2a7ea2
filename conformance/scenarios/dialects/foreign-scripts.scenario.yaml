name: a script in another language is a job in a mapping and in a condition
models: [foreign-scripts.bpmn]
tasks: { gate.open: {set: {result: "n > 1"}}, calc.f: {set: {result: "5"}} }
steps:
  - start: {variables: {n: 1}}
  - complete: {element: t, variables: {result: Hi}}
  - complete: {element: g, variables: {result: true}}
  - expect: { waiting: {w: 1}, variables: {b: Hi} }
  - set: {n: 2}
  - expect: { state: completed, variables: {q: 6} }
