import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import org.junit.Test;
import org.tallow.*;

/** On the files that task_models.py writes. */
public class TasksTest {
  private static final String MESSAGE = "H\u00e9 \ud83d\ude00";

  private static String path(String name) {
    return System.getProperty("models") + "/" + name;
  }

  private static String expected(String name) throws IOException {
    return new String(Files.readAllBytes(Paths.get(path(name + ".expected"))), StandardCharsets.UTF_8);
  }

  @Test
  public void chats() throws IOException {
    Program program = Program.load(path("chat.tlw"));
    Chat chat = new Chat(program, "Be brief.", 1);
    Tokenizer tokenizer = new Tokenizer(program);
    assertEquals(7, assertThrows(TallowException.class, () -> new Embedder(program)).getCode());
    program.close();
    ReplyOptions greedy = new ReplyOptions().temperature(0).maxTokens(12);
    chat.save(path("java.state"));
    assertEquals(expected("reply"), String.join("", chat.reply(MESSAGE, greedy)));
    assertEquals(Chat.Ending.MAX_TOKENS, chat.getEnding());
    chat.restore(path("java.state"));
    assertEquals(expected("reply"), chat.reply(MESSAGE, greedy).text());
    chat.reset();
    assertEquals(expected("reply"), chat.reply(MESSAGE, new ReplyOptions().topK(1).maxTokens(12)).text());
    ReplyOptions held = new ReplyOptions().seed(1).jsonSchema("{\"const\": \"one two\"}");
    assertEquals("\"one", chat.reply("?", held.stop("never", " two")).text().trim());
    Chat.Reply reply = chat.reply("?");
    reply.next();
    chat.cancel();
    assertFalse(reply.hasNext());
    assertTrue(assertThrows(TallowException.class, () -> chat.reply("?", new ReplyOptions().minP(2)))
        .getMessage().contains("min_p"));

    int[] ids = tokenizer.encode("a\0\ud83d\ude00");
    assertEquals("a\0\ud83d\ude00", tokenizer.decode(ids));
    double sum = 0;
    for (float score : chat.score(ids)) sum += score;
    assertEquals(Double.parseDouble(expected("score")), sum, 1e-3);
    chat.close();
    chat.cancel();
    assertTrue(assertThrows(TallowException.class, chat::reset).getMessage().contains("the chat is closed"));
  }

  @Test
  public void embeds() throws IOException {
    try (Embedder embedder = new Embedder(Program.load(path("embedder.tlw")))) {
      assertEquals(Float.parseFloat(expected("vector")), embedder.embed("a", "H\u00e9 there")[1][5], 1e-4);
      assertEquals(0, embedder.embed().length);
    }
  }

  @Test
  public void transcribes() throws IOException {
    try (Transcriber transcriber = new Transcriber(Program.load(path("whisper.tlw")))) {
      List<Segment> segments = transcriber.transcribe(path("speech.wav"));
      assertEquals(expected("speech"), segments.get(0).text);
      assertEquals("en", segments.get(0).language);
      assertTrue(transcriber.feed(new float[16000], 16000, 2).isEmpty() && transcriber.finish().isEmpty());
    }
  }
}
