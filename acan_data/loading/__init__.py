"""From shards to batches: choosing a video, choosing its frames, decoding, cropping."""
