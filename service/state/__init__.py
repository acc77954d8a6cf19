"""All that is stored or sent: `messages` in, `documents` out, and the `codec` for both."""
