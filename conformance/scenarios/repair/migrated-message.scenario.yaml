name: after a migration an event waits for the message that the new model names
rules: [G2]
models: [booking.bpmn]
steps:
  - start: {}
  - migrate: { to: booking-mended.bpmn }
  - message: { name: cancel }
  - expect: { waiting: { refund: 1 } }
