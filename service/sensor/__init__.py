"""One sensor as a pure state machine: messages in, alerts and documents out."""
