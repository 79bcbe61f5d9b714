// Predict.java, in Kotlin.
import java.io.File
import org.tallow.Executor
import org.tallow.Program
import org.tallow.Tensor

fun main(arguments: Array<String>) {
  val pixels = File(arguments[1]).readText().trim().split(Regex("\\s+")).map { it.toFloat() }
  Program.load(arguments[0]).use { program ->
    Executor(program).use { executor ->
      val (result) = executor(Tensor.of(pixels.toFloatArray(), *program.inputs[0].shape))
      val chances = result.toFloatArray()
      println(chances.indices.maxBy { chances[it] })
    }
  }
}
