name: a token that is moved to a join waits there for the other branch
rules: [G5]
models: [order.bpmn]
steps:
  - start: {}
  - move: { from: pay, to: join }
  - expect: { waiting: { pack: 1 } }
  - complete: { element: pack }
  - complete: { element: ship }
  - expect: { state: completed, completed: { ship: 1 } }
