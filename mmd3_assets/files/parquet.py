"""Parquet: only the wanted columns are unpacked."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mmd3_assets.files.cells import Cells, text_of_column
from mmd3_assets.files.header import WantedColumns
from mmd3_assets.files.problems import FileProblem, check_rows
from mmd3_assets.storage.buffers import arrow_reader


def read_parquet(content: bytes, wanted: WantedColumns) -> Cells:
    try:
        file = pq.ParquetFile(arrow_reader(content))
        check_rows(file.metadata.num_rows)
        header = file.schema_arrow.names
        titles = {name: header[place] for name, place in wanted.positions(header).items()}
        table = file.read(columns=list(set(titles.values())))
        columns = {name: text_of_column(table[title]) for name, title in titles.items()}
    except (pa.ArrowException, OSError) as error:
        raise FileProblem("this Parquet file is cut off or damaged. Write it again.") from error
    return Cells(columns, np.arange(file.metadata.num_rows) + 1, header)
