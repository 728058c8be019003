"""From text and tones to styled lines."""
