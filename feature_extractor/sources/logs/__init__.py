"""What all flow logs go through, from lines of text to whole records.

`parser` turns lines into chunks, `order` sorts the chunks of finished files, and `stream` turns
chunks into records. The rest serve those three; `files` feeds the parser from a file or a pipe.
"""
