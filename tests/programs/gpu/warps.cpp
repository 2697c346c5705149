// An Oclgrind plugin that counts instructions as a GPU issues them: once for 32 work-items in lockstep.
// Between two barriers, a warp is charged for each instruction as often as its busiest lane ran it.
// It prints a line for each NDRange.

// The driver's own LLVM is hidden from a plugin, and with it the symbol that this check refers to.
#define LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING 1
#include <oclgrind/common.h>

#include <llvm/IR/Instruction.h>
#include <oclgrind/Context.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Plugin.h>
#include <oclgrind/WorkItem.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>

using namespace oclgrind;

class WarpCounter : public Plugin {
  static constexpr size_t LANES = 32;

  // By warp and instruction: how often each lane has run it since the last barrier.
  std::map<std::pair<size_t, const llvm::Instruction *>, std::array<unsigned, LANES>> runs;
  size_t issued = 0;
  Size3 groupSize;

  void charge() {
    for (auto &entry : runs) issued += *std::max_element(entry.second.begin(), entry.second.end());
    runs.clear();
  }

public:
  using Plugin::Plugin;

  // This makes Oclgrind run one work-group at a time.
  bool isThreadSafe() const override { return false; }

  void kernelBegin(const KernelInvocation *launch) override { issued = 0, groupSize = launch->getLocalSize(); }

  void instructionExecuted(const WorkItem *item, const llvm::Instruction *instruction, const TypedValue &) override {
    unsigned opcode = instruction->getOpcode();
    // Neither leaves a machine instruction.
    if (opcode == llvm::Instruction::PHI || opcode == llvm::Instruction::BitCast) return;
    Size3 id = item->getLocalID();
    size_t index = id.x + groupSize.x * (id.y + groupSize.y * id.z);
    runs[{index / LANES, instruction}][index % LANES]++;
  }

  void workGroupBarrier(const WorkGroup *, uint32_t) override { charge(); }
  void workGroupComplete(const WorkGroup *) override { charge(); }
  void kernelEnd(const KernelInvocation *) override { std::printf("warp instructions %zu\n", issued); }
};

static std::map<Context *, WarpCounter *> counters;

extern "C" bool initializePlugins(Context *context) {
  context->registerPlugin(counters[context] = new WarpCounter(context));
  return true;
}

extern "C" void releasePlugins(Context *context) { context->unregisterPlugin(counters[context]); }
