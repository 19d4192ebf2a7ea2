name: a token cannot leave its iteration, which would run what follows the fan-out twice
rules: [G5]
models: [labels.bpmn]
steps:
  - start: { variables: { weights: [1, 2] } }
  - move: { from: stick, ordinal: 1, to: ship }
    refused: true
  - expect: { waiting: { stick: 2 } }
