#include "counters/planner.hpp"

#include <algorithm>

namespace cachelens {
namespace {

/// The events that have a counter of their own. The watchdog takes the one for cycles.
RoleSet on_fixed_counters(const CoreKind& core) {
  const Vendor vendor = core.traits.vendor;
  RoleSet roles;
  if (vendor == Vendor::intel) roles |= {Role::instructions};
  if ((vendor == Vendor::intel || vendor == Vendor::arm) && !core.watchdog) roles |= {Role::cycles};
  return roles;
}

/// Where cycles have no counter of their own, the watchdog takes a programmable one.
int watchdog_counters(const CoreKind& core) {
  return core.watchdog && core.traits.vendor != Vendor::intel && core.traits.vendor != Vendor::arm ? 1 : 0;
}

int count_placed(const CoreKind& core, RoleSet group, Placement placement) {
  const auto roles = group.list();
  return static_cast<int>(std::count_if(roles.begin(), roles.end(), [&](Role role) {
    return core.design->find(role)->placement == placement;
  }));
}

bool can_place(const CoreKind& core, const Recipe& recipe) {
  if (!recipe.formula->separable) return fits(core, recipe.roles);
  const auto roles = recipe.roles.list();
  return std::all_of(roles.begin(), roles.end(), [&](Role role) { return fits(core, {role}); });
}

/// Puts `roles` in the group to which they add the fewest events.
void place(CorePlan& plan, RoleSet roles) {
  RoleSet* best = nullptr;
  for (RoleSet& group : plan.groups) {
    if (!fits(plan.core, group | roles)) continue;
    if (best == nullptr || (roles - group).size() < (roles - *best).size()) best = &group;
  }
  (best != nullptr ? *best : plan.groups.emplace_back()) |= roles;
}

/// Ratios go first, with the largest in front; the others then fill the room that is left.
void pack(CorePlan& plan) {
  std::vector<Recipe> order = plan.recipes;
  const auto rank = [](const Recipe& recipe) {
    return std::pair{recipe.formula->separable, -recipe.roles.size()};
  };
  std::stable_sort(order.begin(), order.end(),
                   [&](const Recipe& a, const Recipe& b) { return rank(a) < rank(b); });
  plan.groups.clear();
  for (const Recipe& recipe : order) {
    const bool wants_company = !recipe.formula->separable || recipe.formula->measure == Measure::topdown;
    if (wants_company && fits(plan.core, recipe.roles)) {
      place(plan, recipe.roles);
    } else {
      for (const Role role : (recipe.roles - plan.roles()).list()) place(plan, {role});
    }
  }
}

}  // namespace

RoleSet CorePlan::roles() const {
  RoleSet all;
  for (const RoleSet group : groups) all |= group;
  return all;
}

const Recipe* CorePlan::recipe_for(Measure measure) const {
  const auto recipe = std::find_if(recipes.begin(), recipes.end(),
                                   [&](const Recipe& each) { return each.formula->measure == measure; });
  return recipe == recipes.end() ? nullptr : &*recipe;
}

int counters_taken(const CoreKind& core, RoleSet group) {
  return (group - on_fixed_counters(core)).size() + count_placed(core, group, Placement::pair);
}

bool fits(const CoreKind& core, RoleSet group) {
  const int on_third = count_placed(core, group, Placement::third);
  return counters_taken(core, group) + watchdog_counters(core) <= core.counters && on_third <= 1 &&
         on_third + count_placed(core, group, Placement::first_four) <= 4;
}

std::vector<CorePlan> blank_plans(const Machine& machine) {
  std::vector<CorePlan> plans;
  plans.reserve(machine.cores.size());
  for (const CoreKind& core : machine.cores) plans.push_back({core});
  return plans;
}

std::vector<CorePlan> plan_groups(std::vector<CorePlan> plans) {
  for (CorePlan& plan : plans) {
    plan.recipes = choose_recipes(plan.core.traits.vendor, plan.core.design->roles(), plan.dropped);
    std::erase_if(plan.recipes, [&](const Recipe& recipe) { return !can_place(plan.core, recipe); });
  }
  for (const Measure measure : enum_values<Measure>) {
    if (std::all_of(plans.begin(), plans.end(), [&](const CorePlan& plan) { return plan.gives(measure); }))
      continue;
    for (CorePlan& plan : plans) {
      std::erase_if(plan.recipes, [&](const Recipe& recipe) { return recipe.formula->measure == measure; });
    }
  }
  for (CorePlan& plan : plans) pack(plan);
  return plans;
}

std::vector<CorePlan> plan_smaller(std::vector<CorePlan> plans, std::size_t index, RoleSet starved) {
  CoreKind& core = plans[index].core;
  core.counters = std::min(core.counters, counters_taken(core, starved) + watchdog_counters(core)) - 1;
  return plan_groups(std::move(plans));
}

}  // namespace cachelens
