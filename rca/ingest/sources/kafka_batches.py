"""Lets a consumer pass a record batch that it cannot unpack.

kafka-python raises at such a batch on every fetch, without saying where it is or giving its bytes. It has no public
way round that, so this module steps in where its fetcher unpacks a partition's records.
"""

from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

UNPACKING_ERROR = "rca-unpacking-error"
"""The header of a record that stands for a whole batch. Its value is the batch as the broker sent it."""


def pass_bad_batches(consumer: KafkaConsumer) -> None:
    unpack = consumer._fetcher.PartitionRecords

    def guarded(offset: int, partition: Any, records: Any, **options: Any) -> Any:
        return unpack(offset, partition, _GuardedBatches(records), **options)

    consumer._fetcher.PartitionRecords = guarded


class _GuardedBatches:
    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        return _GuardedBatch(batch) if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch else batch


class _GuardedBatch:
    def __init__(self, batch: DefaultRecordBatch) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def validate_crc(self) -> bool:
        """The checksum is tested along with the unpacking."""
        return True

    def __iter__(self) -> Iterator[DefaultRecord]:
        packed = self._batch._buffer
        try:
            if not self._batch.validate_crc():
                raise CorruptRecordError("Its checksum is wrong.")
            return iter(list(self._batch))
        except Exception as error:
            headers = [(UNPACKING_ERROR, f"{type(error).__name__}: {error}"[:200].encode())]
            return iter([DefaultRecord(len(packed), self._batch.last_offset, 0, 0, None, bytes(packed), headers)])
