package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

const maxSetting = 4 << 10 // bytes

func (s *Service) serveExtensions() {
	serve(s, api.ListExtensions, func(context.Context, Call, api.None) (all []api.ExtensionInfo, _ error) {
		for _, id := range s.Extensions.IDs() {
			all = append(all, s.extension(id))
		}
		return all, nil
	})
	serve(s, api.SwitchExtension, func(ctx context.Context, call Call, r api.ExtensionSwitched) (api.ExtensionInfo, error) {
		if _, err := s.Extensions.Info(r.ID); err != nil {
			return api.ExtensionInfo{}, err
		}
		err := s.once(ctx, call, core.Note{Payload: &r})
		return s.extension(r.ID), err
	})
	serve(s, api.ConfigureExtension, s.configure)
	serve(s, api.WorkerExtensions, func(ctx context.Context, _ Call, _ api.None) (_ map[string]map[string]string, err error) {
		all := map[string]map[string]string{}
		for _, id := range s.Extensions.IDs() {
			info, _ := s.Extensions.Info(id)
			if enabled, chosen := s.choices(id); enabled && info.OnWorkers {
				if all[id], err = s.reveal(ctx, chosen); err != nil {
					return nil, err
				}
			}
		}
		return all, nil
	})
}

// StartExtensions starts those that are enabled, with their settings.
func (s *Service) StartExtensions(ctx context.Context) {
	for _, id := range s.Extensions.IDs() {
		if enabled, chosen := s.choices(id); enabled {
			s.Extensions.Start(ctx, id, func() (extension.Settings, error) { return s.reveal(ctx, chosen) })
		}
	}
}

// reveal returns the values of settings, secret ones too.
func (s *Service) reveal(ctx context.Context, chosen map[string]api.ExtensionConfigured) (_ extension.Settings, err error) {
	settings := extension.Settings{}
	for key, setting := range chosen {
		if settings[key] = setting.Value; setting.Secret != "" {
			if settings[key], err = s.Secrets.Get(ctx, setting.Secret); err != nil {
				return nil, err
			}
		}
	}
	return settings, nil
}

// choices returns how one of the host's extensions is to start next.
func (s *Service) choices(id string) (enabled bool, settings map[string]api.ExtensionConfigured) {
	info, _ := s.Extensions.Info(id)
	enabled, _ = projection.Read(s.Projection, func(state *core.State) (bool, error) {
		settings = maps.Clone(state.Access.Settings[id])
		enabled, chosen := state.Access.Enabled[id]
		return enabled || !chosen && info.OnByDefault, nil
	})
	return enabled, settings
}

func (s *Service) extension(id string) api.ExtensionInfo {
	info, _ := s.Extensions.Info(id)
	active, trouble := s.Extensions.Status(id)
	enabled, chosen := s.choices(id)
	view := api.ExtensionInfo{
		ID: id, Name: info.Name, Description: info.Description, Active: active, Enabled: enabled, Error: problem.From(trouble), Settings: []api.SettingInfo{},
	}
	for _, declared := range info.Settings {
		setting, set := chosen[declared.Key]
		delete(chosen, declared.Key)
		view.Settings = append(view.Settings, api.SettingInfo{
			Key: declared.Key, Description: declared.Description, Value: cmp.Or(setting.Value, declared.Default),
			Set: set, Secret: declared.Secret, Required: declared.Required,
		})
	}
	for _, key := range slices.Sorted(maps.Keys(chosen)) {
		view.Settings = append(view.Settings, api.SettingInfo{Key: key, Value: chosen[key].Value, Set: true, Secret: chosen[key].Secret != ""})
	}
	return view
}

func (s *Service) configure(ctx context.Context, call Call, r api.ExtensionSetting) (none api.ExtensionInfo, err error) {
	info, err := s.Extensions.Info(r.ID)
	if err != nil {
		return none, err
	}
	_, chosen := s.choices(r.ID)
	earlier, wasSet := chosen[r.Key]
	declared, err := info.Setting(r.Key)
	switch {
	case r.Value == "" && wasSet: // even if this build no longer declares it
	case err != nil:
		return none, err
	case len(r.Value) > maxSetting:
		return none, problem.New(problem.TooLarge, "the value of %s is longer than %d bytes", r.Key, maxSetting).WithHint("shorten it")
	case r.Value != "" && declared.Validate != nil:
		if err := declared.Validate(r.Value); err != nil {
			return none, problem.New(problem.Invalid, "the value of %s is refused: %v", r.Key, err).WithHint("it is %s", cmp.Or(declared.Description, "the extension's own rule"))
		}
	}
	if resent, err := s.resent(call); resent || err != nil { // a late copy must not undo a later change of a secret
		return s.extension(r.ID), err
	}
	configured := &api.ExtensionConfigured{ExtensionSetting: r}
	if declared.Secret && r.Value != "" {
		key := sha256.Sum256([]byte(r.Key)) // a key may hold what a secret's name may not
		configured.Value, configured.Secret = "", fmt.Sprintf("EXTENSION_%s_%X", strings.ToUpper(strings.ReplaceAll(r.ID, "-", "_")), key[:6])
		if err := s.Secrets.Set(ctx, configured.Secret, r.Value); err != nil {
			return none, err
		}
	}
	if err := s.once(ctx, call, core.Note{Payload: configured}); err != nil {
		return none, err
	}
	if earlier.Secret != "" && configured.Secret == "" {
		if err := s.Secrets.Remove(ctx, earlier.Secret); err != nil && !problem.Is(err, problem.NotFound) {
			return none, err
		}
	}
	return s.extension(r.ID), nil
}
