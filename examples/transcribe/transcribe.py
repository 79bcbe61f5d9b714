"""Transcribes speech with Whisper-tiny.

python transcribe.py speech.wav
"""

import sys

import tallow

program = tallow.compile_pretrained("openai/whisper-tiny", quantize="int8-dynamic")
for segment in tallow.Transcriber(program).transcribe(sys.argv[1]):
    print(segment.text)
