"""Chats with a model from tallow-pretrained, a line for each message.

python chat.py chat.tlw
"""

import sys

import tallow

chat = tallow.Chat(tallow.load(sys.argv[1]))
for line in sys.stdin:
    for piece in chat.reply(line.strip()):
        print(piece, end="", flush=True)
    print()
