// What the sources find only once they are built, or only in node.
declare var process: { getBuiltinModule(name: string): any } | undefined;

declare module "*runtime.mjs";
declare module "*tasks.mjs";
declare module "*_threads.mjs";
