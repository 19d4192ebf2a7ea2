name: boundary events guard an activity while its start listener's job is open
models: [listener-job-under-boundaries.bpmn]
tasks: { cal.delay: {set: {result: "'PT1H'"}}, a.S: wait }
steps:
  - start: {variables: {log: ">"}}
  - expect: { waiting: {t: 1} }
  - advance: PT1H
  - expect: { state: completed, variables: {log: "> bs be"} }
  - start: {variables: {log: ">"}}
  - error: {element: t, code: X}
  - expect: { state: completed, completed: {e: 1} }
  - start: {variables: {log: ">"}}
  - cancel: {}
  - expect: { state: cancelled }
