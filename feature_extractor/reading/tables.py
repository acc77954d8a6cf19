"""Reads tables of records."""

from collections.abc import Iterator

from flowgauge.feature_extractor.base.records import Records, rebatched
from flowgauge.feature_extractor.reading.inputs import Input, Link
from flowgauge.feature_extractor.reading.reader import Reader
from flowgauge.feature_extractor.sources.data_frames import DataFrame
from flowgauge.feature_extractor.sources.tables import open_table, open_table_frame


class TableReader(Reader):
    """Reads tables whose rows are records already."""

    def records(self, link: Link) -> Iterator[Records]:
        """The link is one table, since each numbers its own rows."""
        return self._paced(rebatched(self._rows(link.inputs[0])))

    def _rows(self, table: Input) -> Iterator[Records]:
        labels = self.labeller.input_labels
        if isinstance(table, DataFrame):
            if (batches := open_table_frame(table, labels)) is None:
                raise table.error("its columns have neither Zeek's names nor KDD's")
            yield from batches
            return
        with self.inputs.opened(table) as source:
            for records in open_table(source, labels) or ():
                self.inputs.report_progress(source.stored_bytes_read)
                yield records
