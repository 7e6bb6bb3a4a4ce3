"""The shard writer and reader, and exports to trainers' formats."""
