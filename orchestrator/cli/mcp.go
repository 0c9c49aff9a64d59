package cli

import (
	"context"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/front/tools"
	"github.com/kraal/kraal/orchestrator/node"
)

func (a *app) mcpCommand() *cobra.Command {
	var folder string
	cmd := a.command("mcp", "Serve an agent's tools over MCP, on stdin and stdout", "claude mcp add kraal -- kraal mcp\nkraal mcp --agent analyst --project ~/reports",
		func(ctx context.Context, _ []string) error {
			a.stdout = a.stderr // stdout is the protocol's alone
			dir, err := datadir.Find(a.data)
			if err != nil {
				return err
			}
			client, err := a.connectAsAgent(ctx, dir)
			if err != nil {
				return err
			}
			project, err := tools.NewProject(client, folder, string(dir))
			if err != nil {
				return err
			}
			server := tools.NewServer(node.Version(), project, client.Invoke)
			server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
					// After `kraal shutdown`, a tool call is the next command.
					if method == "tools/call" && a.server == "" && dir.WasShutDown() {
						if err := a.startServer(false); err != nil {
							return nil, err
						}
					}
					return next(ctx, method, request)
				}
			})
			return server.Run(ctx, &mcp.StdioTransport{})
		})
	cmd.Flags().StringVar(&folder, "project", ".", "the only `folder` from which inputs are read and to which artifacts are saved")
	a.sandboxFlag(cmd)
	return cmd
}

func (a *app) connectAsAgent(ctx context.Context, dir datadir.Dir) (*orchestrator.Client, error) {
	if err := library.ValidateAgent(a.viewer()); err != nil {
		return nil, err
	}
	if a.creds == "" && os.Getenv(tokenVariable) == "" {
		admin, err := a.connectForWork(ctx) // only an admin can replace an idle server
		if err != nil {
			return nil, err
		}
		defer admin.Close()
		a.client, a.role = nil, api.Agent
	}
	client, err := a.connect()
	if err == nil {
		err = tools.CheckRole(client.Caller().Role)
	}
	if err != nil {
		return nil, err
	}
	if client = client.As(a.viewer()); a.agent != "" && client.Caller().Name != a.agent {
		return nil, usagef("the token is that of the agent %s, not %s", client.Caller().Name, a.agent)
	}
	return client, nil
}
