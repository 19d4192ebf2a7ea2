name: a mended item is what the retry runs on, and its collection stays
rules: [G1]
models: [postage.bpmn]
steps:
  - start: { variables: { parcels: [{ weight: 1 }, { weight: 2 }, { weight: heavy }, { weight: light }] } }
  - setLocal: { element: price, ordinal: 0, variables: { parcel: { weight: 5 } } }
    refused: true
  - setLocal: { element: price, variables: { parcel: { weight: 9 } } }
  - retry: { element: price, all: true }
  - expect: { incidents: [{ element: price, ordinal: 3 }] }
  - setLocal: { element: price, ordinal: 3, variables: { parcel: { weight: 0 } } }
  - retry: { element: price }
  - expect:
      state: completed
      variables:
        fees: [3, 6, 27, 0]
        parcels: [{ weight: 1 }, { weight: 2 }, { weight: heavy }, { weight: light }]
