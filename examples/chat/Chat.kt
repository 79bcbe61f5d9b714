// Chats with a model from tallow-pretrained, a line for each message.
import org.tallow.Chat
import org.tallow.Program

fun main(arguments: Array<String>) {
  Program.load(arguments[0]).use { program ->
    Chat(program).use { chat ->
      for (line in generateSequence(::readlnOrNull)) {
        for (piece in chat.reply(line).iterator()) print(piece)
        println()
      }
    }
  }
}
