"""Puts a candidate in words, and in the learner's inputs. Start at `match`, then `channels`."""
