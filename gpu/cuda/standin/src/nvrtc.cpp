// NVRTC, by way of g++. Compiled modules are kept in the folder "modules" beside this library.
#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

extern "C" __attribute__((visibility("hidden"))) const char standin_prelude[];
asm(R"(
  .pushsection .rodata
standin_prelude:
  .incbin "src/abi.h"
  .incbin "src/prelude.h"
  .incbin "src/matrices.h"
  .byte 0
  .popsection
)");

struct _nvrtcProgram {
  std::string source, log, cubin;
};

namespace {

namespace fs = std::filesystem;

// The sanitizers call the functions in access.cpp. Alignment is checked by type, before vectors are split up.
const std::string compile_command =
    "g++ -std=c++17 -O2 -march=native -shared -fPIC -fno-plt -fvisibility=hidden -nostartfiles -Wl,--no-undefined "
    "-fno-strict-aliasing -fno-exceptions -fno-math-errno -fno-tree-vectorize -fno-tree-loop-distribute-patterns "
    "-fsanitize=kernel-address,alignment,bounds,integer-divide-by-zero "
    "-fno-sanitize-recover=alignment,bounds,integer-divide-by-zero "
    "--param=asan-instrumentation-with-call-threshold=0 --param=asan-stack=0 --param=asan-globals=0";

std::string read_file(const std::string &path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

// Runs the words of command followed by arguments, and sends its complaints to the file log.
bool run(const std::string &command, const std::vector<std::string> &arguments, const std::string &log) {
  std::istringstream split(command);
  std::vector<std::string> words{std::istream_iterator<std::string>(split), {}};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char *> argv;
  for (std::string &word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pid_t child;
  int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ), status;
  posix_spawn_file_actions_destroy(&actions);
  if (error) std::ofstream(log) << "the stand-in cannot run " << argv[0] << ": " << strerror(error) << "\n";
  return !error && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

// Returns a STANDIN_KERNEL line for each kernel in preprocessed source.
std::string list_kernels(const std::string &source) {
  const std::regex kernel(R"(__global__\s+void\s+(?:__launch_bounds__\s*\(([^,)]+)[^)]*\)\s*)?(\w+)\s*\()");
  std::string lines;
  for (std::sregex_iterator at(source.begin(), source.end(), kernel), end; at != end; ++at)
    lines += "STANDIN_KERNEL(" + at->str(2) + ", " + (at->length(1) ? at->str(1) : "1024") + ")\n";
  return lines;
}

// Builds stem.so, which appears whole or not at all.
bool build(const std::string &source, const std::string &stem, const fs::path &driver) {
  std::ofstream(stem + ".cu") << source;
  if (!run("g++ -std=c++17 -E -P -x c++", {stem + ".cu", "-o", stem + ".ii"}, stem + ".log")) return false;
  std::ofstream(stem + ".cpp") << standin_prelude << source << "\n" << list_kernels(read_file(stem + ".ii"));
  return run(compile_command, {stem + ".cpp", driver, "-o", stem + ".partial"}, stem + ".log") &&
         rename((stem + ".partial").c_str(), (stem + ".so").c_str()) == 0;
}

fs::path own_folder() {
  Dl_info info;
  dladdr(standin_prelude, &info);
  return fs::absolute(info.dli_fname).parent_path();
}

nvrtcResult compile(nvrtcProgram program, const std::string &architecture) {
  fs::path folder = own_folder();
  std::error_code ignored;  // opening the lock fails too
  fs::create_directory(folder / "modules", ignored);
  size_t hash = std::hash<std::string>()(compile_command + standin_prelude + program->source);
  std::string stem = folder / "modules" / std::to_string(hash);

  int lock = open((stem + ".lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
  if (lock < 0) {
    program->log = "the stand-in cannot create " + stem + ".lock: " + strerror(errno);
    return NVRTC_ERROR_INTERNAL_ERROR;
  }
  TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
  bool built = fs::exists(stem + ".so") || build(program->source, stem, folder / "libcuda.so.1");
  program->log = read_file(stem + ".log");
  close(lock);
  if (!built) return NVRTC_ERROR_COMPILATION;
  program->cubin = "stand-in " + architecture + " " + stem + ".so";
  return NVRTC_SUCCESS;
}

nvrtcResult get_size(nvrtcProgram program, std::string _nvrtcProgram::*field, size_t *size) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  *size = (program->*field).size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult get_text(nvrtcProgram program, std::string _nvrtcProgram::*field, char *text) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  strcpy(text, (program->*field).c_str());
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcVersion(int *major, int *minor) {
  *major = 12;
  *minor = 99;  // no real one's, so that it finds none of their images in the cache
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *, const char *const *) {
  if (!source || header_count) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram;
  (*program)->source = std::string("#line 1 \"") + (name ? name : "default_program") + "\"\n" + source;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  std::string architecture = "sm_52";  // NVRTC's default
  for (int i = 0; i < option_count; i++) {
    std::cmatch match;
    if (std::regex_match(options[i], match, std::regex(R"(--gpu-architecture=(sm_\d+))"))) {
      architecture = match[1];
    } else if (strcmp(options[i], "--std=c++17") != 0 && strcmp(options[i], "--ptxas-options=--warn-on-spills") != 0) {
      program->log = std::string("the stand-in does not know the option ") + options[i];
      return NVRTC_ERROR_INVALID_OPTION;
    }
  }
  return compile(program, architecture);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) { return get_size(program, &_nvrtcProgram::log, size); }

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) { return get_text(program, &_nvrtcProgram::log, log); }

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) { return get_size(program, &_nvrtcProgram::cubin, size); }

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) { return get_text(program, &_nvrtcProgram::cubin, cubin); }

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
  if (!program || !*program) return NVRTC_ERROR_INVALID_PROGRAM;
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
#define NAME(code) case code: return #code
  switch (result) {
    NAME(NVRTC_SUCCESS);
    NAME(NVRTC_ERROR_INVALID_INPUT);
    NAME(NVRTC_ERROR_INVALID_PROGRAM);
    NAME(NVRTC_ERROR_INVALID_OPTION);
    NAME(NVRTC_ERROR_COMPILATION);
    NAME(NVRTC_ERROR_INTERNAL_ERROR);
    default: return "NVRTC_ERROR unknown";
  }
}
