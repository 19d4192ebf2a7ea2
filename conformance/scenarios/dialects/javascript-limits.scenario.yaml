name: a script that loops, fills memory or throws is an incident at its line, and changes nothing
models: [javascript-limits.bpmn]
steps:
  - start: {}
  - expect:
      waiting: { other: 1 }
      absent: [touched]
      incidents:
        - { element: loop, mentions: "after line 1: it ran past the limit" }
        - { element: fill, mentions: "line 2: it needs more than the limit" }
        - { element: throw, mentions: "line 2: TypeError" }
        - { element: recurse, mentions: "line 2: RangeError" }
