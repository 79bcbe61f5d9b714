package org.tallow;

import android.content.Context;
import android.content.res.AssetFileDescriptor;
import java.io.File;
import java.io.IOException;

/** Loads models from an Android app's assets. */
public final class Assets {
  private Assets() {}

  /** Maps the model where it lies in the APK, and keeps its packed weights in the app's cache. */
  public static Program load(Context context, String name) {
    return load(context, name, Platform.cacheFolder(context.getCacheDir()));
  }

  /** The same, with another folder for the packed weights, or null for none. */
  public static Program load(Context context, String name, File cacheDir) {
    try (AssetFileDescriptor asset = context.getAssets().openFd(name)) {
      return Program.load(asset.getParcelFileDescriptor().getFd(), asset.getStartOffset(),
          asset.getLength(), cacheDir);
    } catch (IOException error) {
      throw new TallowException(TallowException.FILE_ACCESS,
          "cannot open the asset '" + name + "': " + error.getMessage(),
          "it is missing, or the app's build has compressed it",
          "check the name, and add \"tlw\" to androidResources.noCompress");
    }
  }
}
