"""The searchable store of what sensors have published, and the questions that it answers.

Start at `store`, the SQLite file, and `schema/`. `writing` puts documents in their tables and
`retention` takes them out. `summaries/` keeps the hourly summaries in Parquet files beside it.
Each other module answers one kind of question.
"""
